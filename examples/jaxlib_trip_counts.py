"""Print the trip counts that the installed jaxlib gives the loops of a module: HLO in, `name<TAB>count` out.

XLA can abort the process that it runs in, so this is a command and not a function.
"""

import re
import sys

from jaxlib import _hlo, _jax, xla_client


def compiled(text):
    proto = _hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()
    options = _jax.CompileOptions()
    # These passes would remove short loops before they are annotated.
    options.executable_build_options.debug_options.xla_disable_hlo_passes = (
        "simplify-while-loops,constant_folding"
    )
    client = xla_client.make_cpu_client()
    devices = _jax.DeviceList(tuple(client.devices()[:1]))
    return client.compile_and_load(_jax.mlir.hlo_to_stablehlo(proto), devices, options).hlo_modules()[0]


for line in compiled(sys.stdin.read()).to_string().splitlines():
    # The compiler renames a loop, and keeps its first name as the op_name.
    name = re.search(r' while\(.*op_name="([^"]*)"', line)
    count = re.search(r'"known_trip_count":\{"n":"(\d+)"', line)
    if name and count:
        print(name[1], count[1], sep="\t")
