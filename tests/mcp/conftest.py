from support.mounting import *  # noqa: F403
