"""What is taught: the scenes, the quiz and the lab's handout, from their files."""
