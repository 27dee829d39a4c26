"""Plans a job, maps one pure function over its blocks, and assembles the result."""
