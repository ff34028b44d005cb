from eneros_sim.compiled import entry_point


def test_a_kernel_runs_where_its_machine_code_cannot_be_kept():
    # numba finds no place for the cache of a function that has no file, as for one in a read-only container.
    names = {}
    exec(compile("def doubled(x):\n    return 2 * x", "/nowhere/kernel.py", "exec"), names)
    assert entry_point(names["doubled"])(21) == 42
