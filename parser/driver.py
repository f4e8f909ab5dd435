"""All that a program needs to run the parser, as `parse`, the checker and the TVM mode do.

A dialect needs none of it. Unlike `irloom.parser`, it may change in any release.
"""

from . import limits
from .base import Parser
from .class_body import ClassBody, add_setting, class_settings
from .closure import Closure
from .crossing import CROSSING, Crossing
from .deferring import is_in_signature
from .definitions import host_evaluator, is_program, parse_text
from .evaluator import RULES, Evaluator, Rule, unsupported
from .free_names import assigned_in, bound_names, parameters_of
from .function import Declared
from .host import Host
from .languages import language_named, languages_in, load_installed
from .lending import home_of
from .module import parse_module
from .module_scope import VERIFYING, ModuleReference
from .namespace import public_member
from .policy import Policy
from .reporting import call_error, diagnose, distinct
from .restricted import Restricted
from .scope import POISON, UNBOUND, Poisoned, Scope
from .selection import definitions_in
from .source import note_importers
from .source.bytecode import STARRED, Targets, assignment_targets
from .source.site import being_defined, unwrap
from .text import decoding, parse_tree, read_source
from .walking import (
    COMPREHENSIONS,
    DEFINITIONS,
    FUNCTIONS,
    first_line,
    split_attributes,
    statements_in,
    walk_syntax,
)
