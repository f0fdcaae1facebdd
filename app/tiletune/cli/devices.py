"""`devices`."""

from tiletune.cli.output import JsonFlag, emit_json, figure, say, show_table


def devices(as_json: JsonFlag = False) -> None:
    """List the GPUs and simulators, best first.

    For a GPU that cannot be used, it says why.
    """
    from tiletune.device.discovery import survey
    from tiletune.model.hardware import size_text

    found = survey()
    if as_json:
        emit_json(found)
        return
    show_table(
        ["Device", "Name", "Architecture", "Units", "Memory", "Peak TFLOPS", "Driver"],
        (
            [d.id, d.name, d.arch, "", "", "", ""]
            if d.simulated
            else [
                d.id,
                d.name,
                d.arch,
                d.compute_units,
                size_text(d.memory_bytes),
                figure(d.spec.half_tflops if d.spec else None),
                d.driver,
            ]
            for d in found.devices
        ),
    )
    for device in found.devices:
        for remark in () if device.simulated else device.notes:
            say(f"{device.id}: {remark}")
    for problem in found.problems:
        say(problem)
    if all(device.simulated for device in found.devices):
        say("No usable GPU was found. The simulator verifies kernels on this CPU; its times are not a GPU's.")
