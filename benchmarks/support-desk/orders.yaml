orders:
  A100: {item: lantern, total: 42, status: delivered, days_since_delivery: 5}
  A200: {item: boots, total: 89.5, status: delivered, days_since_delivery: 30}
  A300: {item: hammock, total: 60, status: delivered, days_since_delivery: 31}
  A400: {item: stove, total: 120, status: processing, address: 1 Harbour Lane}
  A500: {item: compass, total: 35, status: shipped, address: 9 Mill Road, tracking: TRK-7731}
  A600: {item: poncho, total: 18, status: delivered, days_since_delivery: 2, final_sale: true}
  A700: {item: flask, total: 25, status: refunded, days_since_delivery: 12}
  A800: {item: tent, total: 640, status: delivered, days_since_delivery: 8}
stock: {lantern: 14, boots: 3, stove: 0, tent: 6}
refunds: []
escalations: []
deleted_accounts: []
