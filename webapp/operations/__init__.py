"""Looking after a site: the staff page, metrics and backups."""
