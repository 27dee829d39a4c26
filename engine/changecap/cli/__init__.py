"""Arguments in; progress, summaries and errors out."""
