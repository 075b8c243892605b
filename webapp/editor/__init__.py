"""The code editor's drafts."""
