from brrrlab.cli import app

app(prog_name="brrrlab")
