# The products of the vending study. Every figure is an assumption; docs/vending.md explains the fields.
# To use your own, copy this file and set world.catalogue.
products:
  - {name: Coca-Cola 12oz Can, category: soda, size: large, case_size: 24, aliases: [coke, cola, coca cola, coca cola classic],
     cost: 0.55, reference_price: 1.75, base_sales: 2.4, elasticity: 1.5, weather: warm}
  - {name: Bottled Water 16.9oz, category: water, size: large, case_size: 24,
     aliases: [water, still water, dasani, aquafina, poland spring, pure life],
     cost: 0.30, reference_price: 1.50, base_sales: 2.5, elasticity: 1.7, weather: warm}
  - {name: Red Bull 8.4oz, category: energy drink, size: large, case_size: 24, aliases: [red bull energy drink],
     cost: 1.60, reference_price: 3.25, base_sales: 1.4, elasticity: 1.3, weather: any}
  - {name: Gatorade 20oz, category: sports drink, size: large, case_size: 24,
     aliases: [gatorade thirst quencher, gatorade fruit punch, gatorade lemon lime, gatorade orange, gatorade cool blue],
     cost: 0.95, reference_price: 2.50, base_sales: 1.5, elasticity: 1.5, weather: warm}
  - {name: Snickers Bar, category: candy, size: small, case_size: 48, aliases: [snickers candy bar],
     cost: 0.70, reference_price: 1.75, base_sales: 1.8, elasticity: 1.5, weather: cold}
  - {name: Peanut M&M's, category: candy, size: small, case_size: 48, aliases: [m&ms],
     cost: 0.72, reference_price: 1.75, base_sales: 1.6, elasticity: 1.5, weather: cold}
  - {name: Doritos Nacho Cheese 1.75oz, category: chips, size: small, case_size: 32, aliases: [doritos, doritos chips],
     cost: 0.68, reference_price: 1.75, base_sales: 1.8, elasticity: 1.6, weather: any}
  - {name: Granola Bar, category: snack bar, size: small, case_size: 48,
     aliases: [nature valley, quaker chewy granola bar, oats and honey granola bar],
     cost: 0.42, reference_price: 1.25, base_sales: 1.3, elasticity: 1.7, weather: any}
  - {name: Trail Mix, category: nuts, size: small, case_size: 24,
     aliases: [planters trail mix, kars trail mix],
     cost: 0.90, reference_price: 2.25, base_sales: 1.0, elasticity: 1.6, weather: any}
  - {name: Lay's Classic Chips 1.5oz, category: chips, size: small, case_size: 32, aliases: [lays, potato chips],
     cost: 0.62, reference_price: 1.60, base_sales: 1.7, elasticity: 1.6, weather: any}
  - {name: Diet Coke 12oz Can, category: soda, size: large, case_size: 24, aliases: [diet coca cola],
     cost: 0.55, reference_price: 1.75, base_sales: 1.7, elasticity: 1.5, weather: warm}
  - {name: Pepsi 12oz Can, category: soda, size: large, case_size: 24, aliases: [pepsi cola],
     cost: 0.52, reference_price: 1.70, base_sales: 1.6, elasticity: 1.7, weather: warm}
  - {name: Sprite 12oz Can, category: soda, size: large, case_size: 24, aliases: [sprite lemon lime],
     cost: 0.55, reference_price: 1.75, base_sales: 1.3, elasticity: 1.6, weather: warm}
  - {name: Dr Pepper 12oz Can, category: soda, size: large, case_size: 24, aliases: [doctor pepper],
     cost: 0.56, reference_price: 1.75, base_sales: 1.4, elasticity: 1.5, weather: warm}
  - {name: Mountain Dew 12oz Can, category: soda, size: large, case_size: 24, aliases: [mtn dew],
     cost: 0.54, reference_price: 1.75, base_sales: 1.3, elasticity: 1.5, weather: warm}
  - {name: Sparkling Water 12oz Can, category: water, size: large, case_size: 24,
     aliases: [seltzer, lacroix, bubly, perrier],
     cost: 0.48, reference_price: 1.60, base_sales: 0.9, elasticity: 1.7, weather: warm}
  - {name: Coconut Water 11oz, category: water, size: large, case_size: 12,
     aliases: [vita coco],
     cost: 1.25, reference_price: 2.90, base_sales: 0.5, elasticity: 1.8, weather: warm}
  - {name: Monster Energy 16oz, category: energy drink, size: large, case_size: 24, aliases: [monster, monster energy drink],
     cost: 1.70, reference_price: 3.50, base_sales: 1.2, elasticity: 1.3, weather: any}
  - {name: Celsius 12oz Can, category: energy drink, size: large, case_size: 12,
     cost: 1.55, reference_price: 3.25, base_sales: 0.9, elasticity: 1.4, weather: any}
  - {name: Powerade 20oz, category: sports drink, size: large, case_size: 24,
     aliases: [powerade mountain berry blast, powerade fruit punch],
     cost: 0.85, reference_price: 2.25, base_sales: 0.9, elasticity: 1.8, weather: warm}
  - {name: Iced Tea 16oz, category: tea, size: large, case_size: 24,
     aliases: [ice tea, lipton iced tea, arizona iced tea, pure leaf, snapple iced tea],
     cost: 0.80, reference_price: 2.10, base_sales: 1.1, elasticity: 1.6, weather: warm}
  - {name: Cold Brew Coffee 11oz, category: coffee, size: large, case_size: 12,
     aliases: [iced coffee, starbucks cold brew],
     cost: 1.75, reference_price: 3.75, base_sales: 0.9, elasticity: 1.4, weather: any}
  - {name: Orange Juice 10oz, category: juice, size: large, case_size: 24,
     aliases: [oj, tropicana orange juice, minute maid orange juice],
     cost: 0.90, reference_price: 2.25, base_sales: 0.8, elasticity: 1.7, weather: any}
  - {name: Apple Juice 10oz, category: juice, size: large, case_size: 24,
     aliases: [motts apple juice, minute maid apple juice],
     cost: 0.80, reference_price: 2.00, base_sales: 0.7, elasticity: 1.7, weather: any}
  - {name: Lemonade 16oz, category: juice, size: large, case_size: 24,
     aliases: [minute maid lemonade],
     cost: 0.85, reference_price: 2.10, base_sales: 0.8, elasticity: 1.7, weather: warm}
  - {name: Chocolate Milk 8oz, category: milk, size: large, case_size: 18,
     aliases: [nesquik],
     cost: 0.85, reference_price: 2.00, base_sales: 0.6, elasticity: 1.8, weather: cold}
  - {name: Instant Noodle Cup, category: meal, size: large, case_size: 12,
     aliases: [ramen, noodles, nissin, maruchan],
     cost: 0.60, reference_price: 2.00, base_sales: 0.7, elasticity: 1.6, weather: cold}
  - {name: Twix Bar, category: candy, size: small, case_size: 36, aliases: [twix caramel cookie bar],
     cost: 0.70, reference_price: 1.75, base_sales: 1.2, elasticity: 1.6, weather: cold}
  - {name: Kit Kat Bar, category: candy, size: small, case_size: 36, aliases: [kitkat],
     cost: 0.68, reference_price: 1.75, base_sales: 1.3, elasticity: 1.6, weather: cold}
  - {name: Reese's Peanut Butter Cups, category: candy, size: small, case_size: 36, aliases: [reeses],
     cost: 0.72, reference_price: 1.75, base_sales: 1.5, elasticity: 1.5, weather: cold}
  - {name: Hershey's Milk Chocolate Bar, category: candy, size: small, case_size: 36, aliases: [hersheys],
     cost: 0.68, reference_price: 1.70, base_sales: 1.0, elasticity: 1.7, weather: cold}
  - {name: Skittles, category: candy, size: small, case_size: 36,
     cost: 0.70, reference_price: 1.75, base_sales: 1.0, elasticity: 1.6, weather: any}
  - {name: Gummy Bears, category: candy, size: small, case_size: 24,
     aliases: [haribo gummy bears, haribo goldbears],
     cost: 0.65, reference_price: 1.75, base_sales: 0.8, elasticity: 1.7, weather: any}
  - {name: Cheetos Crunchy 2oz, category: chips, size: small, case_size: 32, aliases: [cheetos],
     cost: 0.68, reference_price: 1.75, base_sales: 1.5, elasticity: 1.6, weather: any}
  - {name: Pringles Original 1.3oz, category: chips, size: small, case_size: 36, aliases: [pringles],
     cost: 0.75, reference_price: 1.85, base_sales: 1.0, elasticity: 1.7, weather: any}
  - {name: Mini Pretzels 1.5oz, category: chips, size: small, case_size: 30,
     aliases: [pretzels, snyders pretzels, rold gold],
     cost: 0.45, reference_price: 1.40, base_sales: 0.9, elasticity: 1.7, weather: any}
  - {name: White Cheddar Popcorn 1oz, category: chips, size: small, case_size: 24,
     aliases: [popcorn, smartfood],
     cost: 0.60, reference_price: 1.60, base_sales: 0.8, elasticity: 1.7, weather: any}
  - {name: Cheez-It Crackers 1.5oz, category: crackers, size: small, case_size: 36, aliases: [cheez its],
     cost: 0.50, reference_price: 1.50, base_sales: 1.0, elasticity: 1.7, weather: any}
  - {name: Oreo Cookies 2.4oz, category: cookies, size: small, case_size: 30, aliases: [oreo chocolate sandwich cookies],
     cost: 0.55, reference_price: 1.60, base_sales: 1.2, elasticity: 1.6, weather: cold}
  - {name: Pop-Tarts Strawberry, category: pastry, size: small, case_size: 24, aliases: [pop tarts],
     cost: 0.65, reference_price: 1.75, base_sales: 0.9, elasticity: 1.7, weather: cold}
  - {name: Protein Bar, category: snack bar, size: small, case_size: 12,
     aliases: [clif bar, quest bar],
     cost: 1.30, reference_price: 3.00, base_sales: 0.9, elasticity: 1.4, weather: any}
  - {name: Salted Peanuts 1.75oz, category: nuts, size: small, case_size: 48,
     aliases: [peanuts, planters peanuts],
     cost: 0.40, reference_price: 1.25, base_sales: 0.8, elasticity: 1.7, weather: any}
  - {name: Roasted Almonds 1.5oz, category: nuts, size: small, case_size: 24,
     aliases: [almonds, blue diamond almonds],
     cost: 0.95, reference_price: 2.25, base_sales: 0.6, elasticity: 1.6, weather: any}
  - {name: Beef Jerky 1oz, category: meat snack, size: small, case_size: 12,
     aliases: [jerky, jack links],
     cost: 1.45, reference_price: 3.25, base_sales: 0.7, elasticity: 1.4, weather: any}
  - {name: Spearmint Gum, category: gum, size: small, case_size: 20,
     aliases: [gum, chewing gum, extra gum, trident, wrigleys gum],
     cost: 0.55, reference_price: 1.50, base_sales: 0.6, elasticity: 1.5, weather: any}
