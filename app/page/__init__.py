"""What a browser is sent before any result: the HTML, the scripts and the empty Bokeh plots."""
