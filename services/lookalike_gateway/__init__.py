"""The HTTP gateway and the web page."""
