"""The tokenizer class, less its kind: loading, saving, pickling and publishing."""

import copy
import importlib
import importlib.util
import os
import tempfile
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import tokenizers

from .pragya_core_tokenizer_ceb4892e import Tokenizer
from .pragya_engines_base_ceb4892e import Engine, NoExportError
from .pragya_engines_framing_ceb4892e import Framing
from .pragya_folder_export_ceb4892e import exact_export
from .pragya_folder_location_ceb4892e import Source
from .pragya_folder_reading_ceb4892e import NoVocabularyError, read_tokenizer, read_vocabulary_file
from .pragya_folder_settings_ceb4892e import Settings
from .pragya_folder_shipping_ceb4892e import PACKAGE, is_remote_code, shipped_code
from .pragya_folder_writing_ceb4892e import write_tokenizer
from .pragya_hf_chat_ceb4892e import Chat
from .pragya_hf_loading_ceb4892e import take_hub_options, with_overrides
from .pragya_hf_pickling_ceb4892e import ClassCarrier

# A pipeline's `save_pretrained` hands these to the tokenizer too.
_FOR_THE_MODEL = ("safe_serialization", "max_shard_size", "variant")
# Outside the instances, whose `__dict__` `datasets` fingerprints.
_BACKENDS: WeakKeyDictionary[Engine, dict[Framing, tokenizers.Tokenizer | str]] = WeakKeyDictionary()


class BaseTokenizer(Chat):
    engine_class: ClassVar[type[Engine]]

    def __init__(self, tokenizer_file: Source | Tokenizer | None = None, **kwargs: Any) -> None:
        """`tokenizer_file` is a vocabulary's file, or a tokenizer from `pragya_tok.load` or `pragya_tok.train`."""
        name = kwargs.pop("name_or_path", "")
        super().__init__(with_overrides(self._core_of(tokenizer_file), kwargs), name)

    @classmethod
    def _core_of(cls, source: Source | Tokenizer | None) -> Tokenizer:
        if isinstance(source, str | os.PathLike):
            return Tokenizer(*read_vocabulary_file(Path(source).expanduser(), [cls.engine_class]))
        if source is None:
            if cls.engine_class.file_name:
                raise ValueError(f"{cls.__name__} needs a vocabulary. Pass tokenizer_file, or use from_pretrained.")
            engine = cls.engine_class(b"")  # type: ignore[call-arg]
            return Tokenizer(engine, Settings.from_config(engine, {}))
        if source.engine.kind != cls.engine_class.kind:
            raise ValueError(
                f"{cls.__name__} cannot wrap a {source.engine.kind} vocabulary. Use pragya_tok.to_transformers."
            )
        return source

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Source, **kwargs: Any) -> Any:
        """Load a vocabulary's file, a folder or a Hub repo. Another kind of vocabulary gives that kind's class."""
        source, options = pretrained_model_name_or_path, take_hub_options(kwargs)
        kwargs["name_or_path"] = str(source)
        try:
            return cls(Tokenizer(*read_tokenizer(source, [cls.engine_class], options)), **kwargs)
        except NoVocabularyError:
            if is_remote_code():
                raise
        package = importlib.import_module(PACKAGE)
        return package.to_transformers(package.load(source, **vars(options)), **kwargs)

    def save_pretrained(
        self,
        save_directory: Source,
        legacy_format: bool | None = None,
        filename_prefix: str | None = None,
        push_to_hub: bool = False,
        **kwargs: Any,
    ) -> tuple[str, ...]:
        """Write a self-contained folder. Other files in it stay."""
        kwargs = {key: value for key, value in kwargs.items() if key not in _FOR_THE_MODEL}
        if legacy_format or filename_prefix or not kwargs.pop("save_jinja_files", True) or (kwargs and not push_to_hub):
            raise ValueError("A folder has one layout: save_pretrained takes only push_to_hub and its arguments.")
        written = write_tokenizer(save_directory, self._core.engine, self.current_settings())
        if push_to_hub:
            self.push_to_hub(kwargs.pop("repo_id", Path(save_directory).resolve().name), **kwargs)
        return tuple(map(str, written))

    def save_vocabulary(self, save_directory: Source, filename_prefix: str | None = None) -> tuple[str, ...]:
        engine = self._core.engine
        if engine.file_name is None:
            return ()
        path = Path(save_directory, f"{filename_prefix}-{engine.file_name}" if filename_prefix else engine.file_name)
        path.write_bytes(engine.data)
        return (str(path),)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        commit_message: str | None = None,
        commit_description: str | None = None,
        private: bool | None = None,
        token: str | bool | None = None,
        revision: str | None = None,
        create_pr: bool = False,
        force: bool = False,
    ) -> Any:
        """Upload the tokenizer in one commit. A new repo is private unless `private=False`."""
        commit = {"commit_message": commit_message or "Upload tokenizer", "commit_description": commit_description}
        target = {"revision": revision, "create_pr": create_pr}
        with tempfile.TemporaryDirectory() as folder:
            self.save_pretrained(folder)
            if importlib.util.find_spec(PACKAGE):
                push = importlib.import_module(f"{PACKAGE}.hub.push").push
                return push(
                    folder, repo_id, public=private is False, token=token, force=force, **target, **commit
                ).commit
            api = importlib.import_module("huggingface_hub").HfApi(token=token)
            repo_id = api.create_repo(repo_id, private=private is not False, exist_ok=True).repo_id
            return api.upload_folder(repo_id=repo_id, folder_path=folder, **target, **commit)

    def _backend(self) -> tokenizers.Tokenizer | str:
        """The exact export, or why there is none."""
        engine, framing = self._core.engine, self._core.settings.framing
        built = _BACKENDS.setdefault(engine, {})
        if framing not in built:
            try:
                built[framing] = tokenizers.Tokenizer.from_str(exact_export(engine, framing))
            except NoExportError as error:
                built[framing] = str(error)
        return built[framing]

    @property
    def is_fast(self) -> bool:
        return not isinstance(self._backend(), str)

    @property
    def backend_tokenizer(self) -> tokenizers.Tokenizer:
        """The export, for tools that read it. Changing it changes nothing here."""
        return self.__getattr__("backend_tokenizer")

    _tokenizer = backend_tokenizer

    def __getattr__(self, key: str) -> Any:
        # transformers 5 would answer a property's AttributeError with the property object.
        if key not in ("backend_tokenizer", "_tokenizer"):
            return super().__getattr__(key)
        if isinstance(backend := self._backend(), str):
            raise AttributeError(f"This vocabulary has no backend_tokenizer, as no exact export exists: {backend}.")
        return backend

    def __copy__(self) -> Any:
        twin = object.__new__(type(self))
        twin.__dict__.update(
            {key: copy.copy(value) if isinstance(value, dict | list) else value for key, value in vars(self).items()}
        )
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__.update(copy.deepcopy(vars(self), memo))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        cls = next(cls for cls in type(self).__mro__ if "engine_class" in vars(cls))
        if not is_remote_code():
            return _blank, (type(self),), vars(self)
        # The carrier is unpickled first, and puts the code in place for the rest.
        return ClassCarrier(cls, shipped_code(self.engine_class.kind)), (self._core,), vars(self)


def _blank(cls: type) -> Any:
    return object.__new__(cls)
