"""The imperative twin of `layout_violation`."""

from tests.reference.opcodes import ELEMENTWISE, words

KEEPING = (ELEMENTWISE - {"copy"}) | words("""
    add-dependency all-gather all-gather-start all-gather-done all-reduce all-reduce-start all-reduce-done
    all-to-all cholesky collective-broadcast collective-permute concatenate dynamic-slice dynamic-update-slice fft
    map opt-barrier pad ragged-all-to-all reduce-scatter reduce-window reverse scatter select-and-scatter
    set-dimension-size slice sort topk triangular-solve while
""")


def layout_violation(module):
    rows = set()
    for i, opcode in enumerate(module.opcodes):
        result = module.shapes[i]
        constraint = module.instruction_attributes[i].get("custom_call_target") == '"LayoutConstraint"'
        if not result.is_array or not (opcode in KEEPING or constraint):
            continue
        for k, o in enumerate(module.operands[i]):
            operand = module.shapes[o]
            if not operand.is_array or len(operand.dimensions) != len(result.dimensions):
                continue
            ours, theirs = result.layout, operand.layout
            resizes = opcode in ("convert", "compare", "is-finite", "scatter") or (
                opcode == "select" and operand.element_type == "pred"
            )
            if (
                ours.order != theirs.order
                or ours.rest.replace("L(1)", "") != theirs.rest.replace("L(1)", "")
                or (ours.element_size != theirs.element_size and not resizes)
            ):
                rows.add((i, k, o))
    return rows
