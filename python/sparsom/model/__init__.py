"""An estimator together with the way in which its data is read and prepared."""
