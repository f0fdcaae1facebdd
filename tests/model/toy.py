"""An operator that has only rules."""

from tiletune.sdk import Config, Key, Lever, Operator, Problem, Tensor, Violation


class ToyProblem(Problem):
    rows = Key(8, "Rows.", maximum=2**63)
    columns = Key(8, "Columns.", follows="rows")
    dtype = Key("fp16", "Element type.", values=("fp16", "fp32"), aliases={"half": "fp16"}, compiled=True)
    gain = Key(1.0, "A factor.", minimum=0)
    shorthands = {"size": ("rows", "columns")}

    def contradiction(self):
        return "Thirteen columns will not do." if self.columns == 13 else None


class ToyConfig(Config):
    mode = Lever("plain", "How.", values=("plain", "ring"))
    tile = Lever(64, "Rows of a block.", values=(16, 32, 64, 128), maximum=1024)
    waves = Lever(1, "Waves of a block.", values=(1, 2, 4))
    pad = Lever(True, "Check bounds.")
    stages = Lever(2, "Buffers.", values=(2, 4), when={"mode": ("ring",), "pad": (True,)})


class Toy(Operator):
    name = "toy"
    problem_type = ToyProblem
    config_type = ToyConfig

    def defaults(self, arch, problem, given):
        return {"waves": 2 if given.get("tile", 64) >= 64 else 1}

    def violations(self, arch, signature, config):
        found = []
        if config.tile % (16 * config.waves):
            found.append(Violation("The waves do not divide the tile.", ["waves", "tile"]))
        if config.tile * config.get("stages", 1) > 256:
            found.append(Violation("The buffers are too large.", ["stages", "tile"]))
        if signature.dtype == "fp32" and config.mode == "ring":
            found.append(Violation("A ring takes no fp32."))
        return found

    def unsupported(self, arch, problem, config, tensors):
        return None if config.pad or problem.rows % config.tile == 0 else "The rows need padding."

    def tensors(self, problem):
        return {"y": Tensor.dense(problem.dtype, (problem.rows, problem.columns), output=True)}

    source = launches = reference = None
