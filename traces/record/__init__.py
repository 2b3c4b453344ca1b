"""Recording a program as a trace."""
