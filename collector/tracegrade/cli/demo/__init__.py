"""`tracegrade demo`: a simulated support agent, a bad release of it, and a view of its scores."""
