"""What came of it: figures of merit, for one comparison or for many, in numbers and words."""
