"""What needs Panel: the page as a Panel app, and the notebook's `Visualiser`."""
