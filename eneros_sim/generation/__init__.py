"""Drawing and certifying scenarios."""
