"""Find out whether an AI agent can run a power grid."""
