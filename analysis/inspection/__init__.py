"""`huddle analyze`: what one run's teams have learned to say, share, call and aim for."""
