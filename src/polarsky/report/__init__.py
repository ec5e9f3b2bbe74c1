"""What a run leaves on disk: maps, tables, figures and the HTML page."""
