"""Pictures: plain JSON that says what to draw. They name roles and indices, never colours."""
