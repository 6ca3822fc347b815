"""`extends` and `rebind`: a spec made by changing another."""
