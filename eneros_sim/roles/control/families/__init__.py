"""The kinds of dispatch and self-healing problem, with one module for each mix."""
