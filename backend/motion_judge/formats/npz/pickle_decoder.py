"""Decodes a pickle as data, without `pickle.load`. Nothing that it names is imported or called.

`pickle.Unpickler` with a restricted `find_class` would still allocate whatever sizes the file declares, and would pass
unvalidated state to NumPy.
"""

import io
import math
import mmap
import pickletools
import warnings
from collections.abc import Callable
from typing import Any

from motion_judge.formats.npz import pickle_types
from motion_judge.formats.npz.pickle_types import Constructors, GlobalName, JoblibArray, RejectedTypeError
from motion_judge.formats.validation import MAX_PICKLE_OPCODES

_OPCODES = {opcode.code.encode("latin-1"): opcode for opcode in pickletools.opcodes}
_LENGTH_WIDTHS = {"SHORT_BINBYTES": 1, "BINBYTES": 4, "BINBYTES8": 8, "BYTEARRAY8": 8}
_LITERALS = {
    *("INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT", "NONE", "BYTES"),
    *("STRING", "BINSTRING", "SHORT_BINSTRING", "UNICODE", "SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8"),
}
_TUPLE_LENGTHS = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_MAX_REJECTED_NAMES, _MAX_REJECTED_NAME_LENGTH = 5, 160  # they appear in an error message
_MAX_ARGUMENT_COUNT = 8  # more than any allowed constructor takes


class PickleDecoder:
    """A stack machine for the pickles in `data`. Invalid data raises ValueError.

    An object whose type is not in `constructors` becomes None, and the type's name is added to `rejected_names`.
    """

    def __init__(
        self,
        data: bytes | mmap.mmap,
        constructors: Constructors,
        load_persistent_id: Callable[[Any], Any] | None = None,
    ) -> None:
        self.stream = io.BytesIO(data) if isinstance(data, bytes) else data
        self.rejected_names: list[str] = []
        self._data = memoryview(data)
        self._constructors = constructors
        self._load_persistent_id = load_persistent_id
        self._opcode_count = 0
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}

    def decode_pickle(self) -> Any:
        """Return the value of the pickle at the position of `stream`, and advance past it."""
        outer_state = self._stack, self._marks, self._memo
        self._stack, self._marks, self._memo = [], [], {}
        try:
            with warnings.catch_warnings(action="ignore"):  # about invalid escape sequences in protocol 0
                while (instruction := self._read_instruction())[0] != "STOP":
                    self._execute_instruction(*instruction)
            return self._stack.pop()
        except (LookupError, TypeError, OverflowError, RecursionError) as error:
            raise ValueError(f"the instruction before byte {self.stream.tell()} is invalid") from error
        finally:
            self._stack, self._marks, self._memo = outer_state

    def read_bytes(self, length: int) -> memoryview:
        """Return the next `length` bytes without copying them."""
        start = self.stream.tell()
        if not 0 <= length <= len(self._data) - start:
            raise ValueError("it is cut off")
        self.stream.seek(start + length)
        return self._data[start : start + length]

    def read_integer(self, byte_count: int) -> int:
        return int.from_bytes(self.read_bytes(byte_count), "little")

    def _read_instruction(self) -> tuple[str, Any]:
        self._opcode_count += 1
        if self._opcode_count > MAX_PICKLE_OPCODES:
            raise ValueError(f"it exceeds the limit of {MAX_PICKLE_OPCODES:,} instructions")
        if (opcode := _OPCODES.get(code := self.stream.read(1))) is None:
            raise ValueError(f"byte {self.stream.tell() - 1} is not an instruction" if code else "it is cut off")
        if width := _LENGTH_WIDTHS.get(opcode.name):
            return "BYTES", self.read_bytes(self.read_integer(width))
        stream: Any = self.stream
        return opcode.name, opcode.arg.reader(stream) if opcode.arg else None

    def _execute_instruction(self, name: str, argument: Any) -> None:
        stack = self._stack
        match name:
            case _ if name in _LITERALS:
                stack.append(argument)
            case "MEMOIZE":
                self._memo[len(self._memo)] = stack[-1]
            case "PUT" | "BINPUT" | "LONG_BINPUT" if argument < 2**32:
                self._memo[argument] = stack[-1]
            case "GET" | "BINGET" | "LONG_BINGET":
                stack.append(self._memo[argument])
            case "MARK":
                self._marks.append(len(stack))
            case "NEWTRUE" | "NEWFALSE":
                stack.append(name == "NEWTRUE")
            case "EMPTY_LIST" | "EMPTY_SET":
                stack.append([])
            case "EMPTY_DICT":
                stack.append({})
            case _ if name in _TUPLE_LENGTHS:
                stack.append(tuple(self._pop_items(_TUPLE_LENGTHS[name])))
            case "TUPLE" | "FROZENSET":
                stack.append(tuple(self._pop_to_mark()))
            case "LIST":
                stack.append(self._pop_to_mark())
            case "APPEND" | "APPENDS" | "ADDITEMS":
                items = self._pop_items(1) if name == "APPEND" else self._pop_to_mark()
                if isinstance(stack[-1], list):
                    stack[-1].extend(items)
            case "DICT" | "SETITEM" | "SETITEMS":
                items = self._pop_items(2) if name == "SETITEM" else self._pop_to_mark()
                stack.extend([{}] if name == "DICT" else [])
                if isinstance(stack[-1], dict):
                    stack[-1].update(_create_string_keyed_items(items))
            case "GLOBAL":
                stack.append(self._create_global_name(*argument.split(" ", 1)))
            case "STACK_GLOBAL":
                stack.append(self._create_global_name(*self._pop_items(2)))
            case "INST":
                self._pop_to_mark()
                self._reject_name(argument.replace(" ", ".")[:_MAX_REJECTED_NAME_LENGTH])
                stack.append(None)
            case "OBJ":
                constructor, *arguments = self._pop_to_mark()
                stack.append(self._construct_object(constructor, arguments))
            case "REDUCE" | "NEWOBJ" | "NEWOBJ_EX":
                stack.append(self._construct_object(*self._pop_items(3 if name == "NEWOBJ_EX" else 2)[:2]))
            case "BUILD":
                self._set_state(stack.pop())
            case "BINPERSID" if self._load_persistent_id:
                stack.append(self._call_allowed_function(self._load_persistent_id, stack.pop()))
            case "POP":
                (self._marks if self._marks[-1:] == [len(stack)] else stack).pop()
            case "POP_MARK":
                self._pop_to_mark()
            case "PROTO" | "FRAME" | "READONLY_BUFFER":
                pass
            case _:
                raise ValueError(f"the instruction {name} is not supported")

    def _pop_items(self, count: int) -> list[Any]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _pop_to_mark(self) -> list[Any]:
        return self._pop_items(len(self._stack) - self._marks.pop())

    def _reject_name(self, name: str) -> None:
        if name not in self.rejected_names and len(self.rejected_names) < _MAX_REJECTED_NAMES:
            self.rejected_names.append(name)

    def _create_global_name(self, module: Any, name: Any) -> GlobalName | None:
        if (qualified_name := pickle_types.normalize_global_name(module, name)) in self._constructors:
            return GlobalName(qualified_name)
        self._reject_name(qualified_name)
        return None

    def _construct_object(self, constructor: Any, arguments: Any) -> Any:
        if not isinstance(constructor, GlobalName):
            return None
        if not isinstance(arguments, tuple | list) or len(arguments) > _MAX_ARGUMENT_COUNT:
            raise ValueError(f"the arguments of {constructor.name} are invalid")
        return self._call_allowed_function(self._constructors[constructor.name], *arguments)

    def _call_allowed_function(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except RejectedTypeError as error:
            self._reject_name(str(error))
            return None

    def _set_state(self, state: Any) -> None:
        if isinstance(target := self._stack[-1], JoblibArray):
            target.value = self._call_allowed_function(self._read_joblib_array, state)
        else:
            self._call_allowed_function(pickle_types.set_state, target, state)

    def _read_joblib_array(self, state: Any) -> Any:
        shape, dtype = pickle_types.validate_shape(state["shape"]), pickle_types.get_dtype(state["dtype"])
        if dtype.hasobject:
            return self.decode_pickle()
        if dict.get(state, "numpy_array_alignment_bytes"):
            self.read_bytes(self.read_integer(1))
        data = self.read_bytes(math.prod(shape) * dtype.itemsize)
        return pickle_types.create_array(data, dtype, shape, state["order"] == "F")


def _create_string_keyed_items(items: list[Any]) -> dict[str, Any]:
    """Pair alternating keys and values. Only string and integer keys are kept, so no nested tuple is ever hashed."""
    pairs = zip(items[::2], items[1::2], strict=True)
    return {str(key): value for key, value in pairs if isinstance(key, str | int)}
