"""A page's state: from a URL's query to the scenario and the picture that it asks for."""
