"""Labels that the project adds to public datasets, and the code that makes them."""
