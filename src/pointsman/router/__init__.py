"""The one loop that joins the pure layers to the network. Library, server and command line all call it."""
