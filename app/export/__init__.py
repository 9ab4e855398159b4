"""A figure that needs no server: one HTML file, or an image of it."""
