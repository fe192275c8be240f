"""An optional app: staff edit robots.txt in the admin. List this package in INSTALLED_APPS."""
