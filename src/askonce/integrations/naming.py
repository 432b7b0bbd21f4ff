"""Names a framework's component, so that its entries outlive the process."""

from askonce.decorators.identity import class_name
from askonce.errors import SettingError

_SETTINGS = ("model", "model_name", "model_id", "deployment", "dimensions", "size", "embed_dim")


def name_for(component: object, scope: object) -> str:
    """Its class and the settings that most often change its results. `scope` says the rest."""
    if scope is None:
        raise SettingError(
            f"give a scope= that tells this {type(component).__name__} from others, such as "
            "the name of its model or collection"
        )
    settings = {name: getattr(component, name, None) for name in _SETTINGS}
    known = {name: x for name, x in settings.items() if isinstance(x, str | int)}
    return f"{class_name(type(component))} {known}"
