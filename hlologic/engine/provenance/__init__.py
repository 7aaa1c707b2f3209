"""Why a row holds, or why it does not. Evaluation records nothing: all is rebuilt from the finished relations."""
