"""How much x says about y: information, independence, and the reduction of x."""
