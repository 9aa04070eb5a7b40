#!/bin/bash
cp /solution/money.py /solution/refunds.py billing/
