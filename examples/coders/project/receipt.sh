#!/bin/sh
# Prints the total of a price and a quantity, and the currency.
total=$(($1 + $2))
currency=USD
echo "$total $currency"
