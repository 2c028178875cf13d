"""What the tasks on images share: readers, settings and the base of their tasks."""
