"""What a server does for one visitor: it answers their messages."""
