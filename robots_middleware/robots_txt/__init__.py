"""robots.txt: groups written in code, and files read as Google reads them. Import from the package root."""
