"""One translator that many clients use at once. The server knows nothing but these names."""

from t5spec.sharing.completion import Ending
from t5spec.sharing.model_thread import Order, Update
from t5spec.sharing.prompts import Prompts
from t5spec.sharing.shared import RequestOptions, SharedTranslator
from t5spec.sharing.texts import Surroundings, Texts
from t5spec.sharing.tokens import Token
from t5spec.sharing.upload import Upload

__all__ = [
    "Ending",
    "Order",
    "Prompts",
    "RequestOptions",
    "SharedTranslator",
    "Surroundings",
    "Texts",
    "Token",
    "Update",
    "Upload",
]
