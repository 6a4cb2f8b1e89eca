"""The entry to this tokenizer's code, which is a copy of modules of pragya-tok."""

from typing import TYPE_CHECKING

from .pragya_hf_kinds_raw_bytes_ceb4892e import PragyaByteTokenizer

# transformers fetches only the files that are named here.
if TYPE_CHECKING:
    from .pragya_core_batch_ceb4892e import *
    from .pragya_core_control_ceb4892e import *
    from .pragya_core_layout_ceb4892e import *
    from .pragya_core_protection_ceb4892e import *
    from .pragya_core_streaming_ceb4892e import *
    from .pragya_core_tokenizer_ceb4892e import *
    from .pragya_core_truncation_ceb4892e import *
    from .pragya_engines_added_ceb4892e import *
    from .pragya_engines_alphabet_ceb4892e import *
    from .pragya_engines_base_ceb4892e import *
    from .pragya_engines_decoding_ceb4892e import *
    from .pragya_engines_exporting_ceb4892e import *
    from .pragya_engines_framing_ceb4892e import *
    from .pragya_engines_json_editing_ceb4892e import *
    from .pragya_engines_locating_ceb4892e import *
    from .pragya_engines_raw_bytes_ceb4892e import *
    from .pragya_engines_validation_ceb4892e import *
    from .pragya_folder_config_ceb4892e import *
    from .pragya_folder_export_ceb4892e import *
    from .pragya_folder_location_ceb4892e import *
    from .pragya_folder_names_ceb4892e import *
    from .pragya_folder_probes_ceb4892e import *
    from .pragya_folder_reading_ceb4892e import *
    from .pragya_folder_settings_ceb4892e import *
    from .pragya_folder_shipping_ceb4892e import *
    from .pragya_folder_staging_ceb4892e import *
    from .pragya_folder_writing_ceb4892e import *
    from .pragya_hf_base_ceb4892e import *
    from .pragya_hf_calls_ceb4892e import *
    from .pragya_hf_chat_ceb4892e import *
    from .pragya_hf_encodings_ceb4892e import *
    from .pragya_hf_fast_ceb4892e import *
    from .pragya_hf_kinds_raw_bytes_ceb4892e import *
    from .pragya_hf_loading_ceb4892e import *
    from .pragya_hf_options_ceb4892e import *
    from .pragya_hf_pickling_ceb4892e import *
    from .pragya_hf_results_ceb4892e import *
    from .pragya_hf_versions_ceb4892e import *
    from .pragya_hf_vocabulary_ceb4892e import *
    from .pragya_ragged_ceb4892e import *
    from .pragya_unicode_ceb4892e import *
    from .pragya_version_ceb4892e import *

__all__ = ["PragyaByteTokenizer"]
