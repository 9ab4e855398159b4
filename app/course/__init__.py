"""What homework and marking share: the roster, and a folder with a file for each student."""
