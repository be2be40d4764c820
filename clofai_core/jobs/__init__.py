"""Getting runs trained: in this process, by a worker from the queue, in sweeps, and on Ray."""
