"""The core's float32 multiply-add peak, from a loop of independent vector FMAs that touches no memory."""

import ctypes

from .timing import Timer, report, take_turns, timer

TRIPS = 20_000


def peak_timer() -> Timer:
    """A timer whose rounds give the seconds that one multiply-add takes at best."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features()
    lanes = 16 if features.get("avx512f") else 8 if features.get("avx") else 4
    # Enough chains to hide the latency, and few enough to stay in registers.
    chains = 24 if llvm.get_process_triple().startswith(("aarch64", "arm64")) else 12
    machine = llvm.Target.from_default_triple().create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=features.flatten()
    )
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(_loop(lanes, chains)), machine)
    engine.finalize_object()
    loop = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(engine.get_function_address("loop"))
    loop.engine = engine  # type: ignore[attr-defined]  # owns the machine code
    zeros = (ctypes.c_float * (lanes * (chains + 1)))()
    one_round = timer(lambda: loop(zeros))
    return lambda: one_round() / (TRIPS * chains * lanes)


def _loop(lanes: int, chains: int) -> str:
    vector, fma = f"<{lanes} x float>", f"@llvm.fmuladd.v{lanes}f32"

    def each(line: str) -> str:
        return "\n".join(line.replace("#", str(chain + 1)) for chain in range(chains))

    return f"""
        declare {vector} {fma}({vector}, {vector}, {vector})
        define void @loop(ptr %data) "min-legal-vector-width"="512" {{
        entry:
            %x = load {vector}, ptr %data, align 4
            {each(f"%place# = getelementptr {vector}, ptr %data, i32 #")}
            {each(f"%first# = load {vector}, ptr %place#, align 4")}
            br label %again
        again:
            %trip = phi i32 [0, %entry], [%next, %again]
            {each(f"%sum# = phi {vector} [%first#, %entry], [%new#, %again]")}
            {each(f"%new# = call {vector} {fma}({vector} %x, {vector} %x, {vector} %sum#)")}
            %next = add i32 %trip, 1
            %more = icmp ult i32 %next, {TRIPS}
            br i1 %more, label %again, label %done
        done:
            {each(f"store {vector} %new#, ptr %place#, align 4")}
            ret void
        }}"""


if __name__ == "__main__":
    report("Multiply-add peak of one core", 1e-9 / take_turns({"peak": peak_timer()})["peak"], " GMAC/s")
