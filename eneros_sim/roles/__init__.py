"""One package for each role, with the same file names in each.

`role` plugs into the episode, `task` is what the agent is asked and shown, `families` draws problems, `expert` plays by
rules of thumb, and `oracle` is the reference. A role that schedules ahead tries a plan in its `simulator`, and builds
on `day`. `control` holds both dispatch and self-healing.
"""
