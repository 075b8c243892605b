"""The `brrrlab` command, and the broker that joins the site to its workers."""
