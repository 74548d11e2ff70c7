"""`auto`: one configuration for any data. It fits critics, and reads them on rows held out."""
