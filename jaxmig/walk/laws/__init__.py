"""Step laws: how a cell in one state moves in a frame."""

from jaxmig.walk.laws.autoregressive import Autoregressive
from jaxmig.walk.laws.base import Law, Steps
from jaxmig.walk.laws.gamma import Gamma
from jaxmig.walk.laws.gaussian import Gaussian
from jaxmig.walk.laws.polar import StepLaw

__all__ = ["Autoregressive", "Gamma", "Gaussian", "Law", "StepLaw", "Steps"]
