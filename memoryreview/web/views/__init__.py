"""Function views, with a module for each part of the site. `urls.py` routes to them."""
