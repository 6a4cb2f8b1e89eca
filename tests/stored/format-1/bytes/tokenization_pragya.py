"""The entry to this tokenizer's code, which is a copy of modules of pragya-tok."""

from typing import TYPE_CHECKING

from .pragya_hf_kinds_raw_bytes_3b2fdf5e import PragyaByteTokenizer

# transformers fetches only the files that are named here.
if TYPE_CHECKING:
    from .pragya_core_batch_3b2fdf5e import *
    from .pragya_core_control_3b2fdf5e import *
    from .pragya_core_layout_3b2fdf5e import *
    from .pragya_core_protection_3b2fdf5e import *
    from .pragya_core_streaming_3b2fdf5e import *
    from .pragya_core_tokenizer_3b2fdf5e import *
    from .pragya_core_truncation_3b2fdf5e import *
    from .pragya_engines_added_3b2fdf5e import *
    from .pragya_engines_alphabet_3b2fdf5e import *
    from .pragya_engines_base_3b2fdf5e import *
    from .pragya_engines_decoding_3b2fdf5e import *
    from .pragya_engines_exporting_3b2fdf5e import *
    from .pragya_engines_framing_3b2fdf5e import *
    from .pragya_engines_json_editing_3b2fdf5e import *
    from .pragya_engines_locating_3b2fdf5e import *
    from .pragya_engines_raw_bytes_3b2fdf5e import *
    from .pragya_engines_validation_3b2fdf5e import *
    from .pragya_folder_config_3b2fdf5e import *
    from .pragya_folder_export_3b2fdf5e import *
    from .pragya_folder_location_3b2fdf5e import *
    from .pragya_folder_names_3b2fdf5e import *
    from .pragya_folder_probes_3b2fdf5e import *
    from .pragya_folder_reading_3b2fdf5e import *
    from .pragya_folder_settings_3b2fdf5e import *
    from .pragya_folder_shipping_3b2fdf5e import *
    from .pragya_folder_staging_3b2fdf5e import *
    from .pragya_folder_writing_3b2fdf5e import *
    from .pragya_hf_base_3b2fdf5e import *
    from .pragya_hf_calls_3b2fdf5e import *
    from .pragya_hf_chat_3b2fdf5e import *
    from .pragya_hf_encodings_3b2fdf5e import *
    from .pragya_hf_fast_3b2fdf5e import *
    from .pragya_hf_kinds_raw_bytes_3b2fdf5e import *
    from .pragya_hf_loading_3b2fdf5e import *
    from .pragya_hf_options_3b2fdf5e import *
    from .pragya_hf_pickling_3b2fdf5e import *
    from .pragya_hf_results_3b2fdf5e import *
    from .pragya_hf_versions_3b2fdf5e import *
    from .pragya_hf_vocabulary_3b2fdf5e import *
    from .pragya_ragged_3b2fdf5e import *
    from .pragya_unicode_3b2fdf5e import *
    from .pragya_version_3b2fdf5e import *

__all__ = ["PragyaByteTokenizer"]
