from support.chat_server import chat  # noqa: F401
from support.mounting import *  # noqa: F403
