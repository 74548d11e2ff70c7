"""Tables, figures and the HTML report. They read stored results and compute no estimate."""
