"""Numba's compiler pipeline, adjusted for kernels into which every callee is inlined."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar

from llvmlite import binding as llvm
from numba import _dynfunc
from numba.core import codegen
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NativeLowering, NopythonTypeInference

from driftline.jit.references import KeepingTheGil


@contextmanager
def _changed_target(state: Any, **changes: object) -> Iterator[None]:
    context = state.targetctx
    state.targetctx = context.subtarget(**changes)
    try:
        yield
    finally:
        state.targetctx = context


@register_pass(mutates_CFG=True, analysis_only=False)
class _InferenceAllowingViews(NopythonTypeInference):
    """Without reference counts Numba refuses to return a view. Ours are safe: the part owns the memory."""

    _name = "driftline_type_inference"

    def run_pass(self, state: Any) -> bool:
        with _changed_target(state, enable_nrt=True):
            return super().run_pass(state)


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout


class _CalleeLibrary(_Library):
    """Numba would optimise a callee and make machine code of it, at every level of nesting, for nothing."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _KernelLibrary(_Library):
    """Inlines everything, then optimises once. Unrolling loops would double the time, and gain nothing."""

    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization, options.loop_unrolling = True, False
        inliner = llvm.create_new_module_pass_manager()
        inliner.add_always_inliner_pass()
        inliner.add_global_dead_code_eliminate_pass()
        inliner.run(self._final_module, llvm.create_pass_builder(self.codegen._tm, options))
        builder = llvm.create_pass_builder(self.codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


@register_pass(mutates_CFG=True, analysis_only=False)
class _CalleeLowering(NativeLowering):
    _name = "driftline_callee_lowering"

    def run_pass(self, state: Any) -> bool:
        state.library = _CalleeLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        with _changed_target(state, get_executable=_never_called):
            return super().run_pass(state)


def _never_called(library: Any, function: Any, environment: Any) -> Any:
    """The entry point by which Numba knows a callee. It has no address, as it has no wrapper for Python."""
    library.finalize()
    return _dynfunc.make_function(function.lookup_module(), function.qualname, "", 0, environment, (library,))


@register_pass(mutates_CFG=True, analysis_only=False)
class _KernelLowering(NativeLowering):
    _name = "driftline_kernel_lowering"

    def run_pass(self, state: Any) -> bool:
        context = state.targetctx
        state.library = _KernelLibrary(context.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        with _changed_target(state, get_python_api=partial(KeepingTheGil, context, len(state.args))):
            return super().run_pass(state)


class _Pipeline(CompilerBase):
    replaced: ClassVar[dict[type, type]]

    def define_pipelines(self) -> list[Any]:
        manager = DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [(self.replaced.get(step, step), about) for step, about in manager.passes]
        manager.finalize()
        return [manager]


class CalleePipeline(_Pipeline):
    replaced: ClassVar = {NopythonTypeInference: _InferenceAllowingViews, NativeLowering: _CalleeLowering}


class KernelPipeline(_Pipeline):
    replaced: ClassVar = {NativeLowering: _KernelLowering}
