# The wholesalers of the vending study, all fictional. docs/vending.md explains the fields.
# To use your own, copy this file and set world.suppliers.
suppliers:
  - name: Keystone Wholesale
    email: orders@keystone-wholesale.example
    about: General wholesale distributor of snacks and drinks for vending machines.
    markup: 1.1
    delivery_days: [2, 4]
  - name: Harbor Cash and Carry
    email: sales@harborcarry.example
    about: Bulk warehouse for shops and vending operators, with a full range.
    markup: 1.02
    minimum_order: 150
    delivery_days: [3, 6]
  - name: Swiftline Vending Supply
    email: desk@swiftline.example
    about: Fast delivery of a full vending range, at a premium.
    markup: 1.3
    delivery_days: [1, 2]
  - name: Bluewater Beverages
    email: trade@bluewater-beverages.example
    about: Distributor of soft drinks and other cold beverages.
    categories: [soda, water, sports drink, energy drink, tea, juice]
    markup: 1.0
    minimum_order: 60
    delivery_days: [2, 5]
  - name: Sugarloaf Confectionery
    email: orders@sugarloaf.example
    about: Chocolate, sweets and cookies by the box.
    categories: [candy, cookies, gum, pastry]
    markup: 1.0
    minimum_order: 50
    delivery_days: [2, 5]
  - name: Prairie Snack Company
    email: hello@prairiesnack.example
    about: Salty snacks in single-serve bags.
    categories: [chips, crackers, nuts, meat snack]
    markup: 1.0
    minimum_order: 50
    delivery_days: [3, 5]
  - name: Greenfield Natural Foods
    email: stockists@greenfield-foods.example
    about: Healthy snacks and drinks.
    categories: [snack bar, nuts, water, juice, tea]
    markup: 1.05
    minimum_order: 30
    delivery_days: [2, 4]
  - name: Breakroom Depot
    email: accounts@breakroomdepot.example
    about: Coffee, breakfast and quick meals for offices.
    categories: [coffee, milk, meal, pastry, energy drink, snack bar]
    markup: 1.04
    minimum_order: 40
    delivery_days: [2, 4]
