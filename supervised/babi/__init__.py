"""Question answering on bAbI stories, with a stream for each sentence."""
